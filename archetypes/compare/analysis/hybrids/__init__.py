"""What a router and a cascade of the contestants would score, worked out from the stored runs."""
