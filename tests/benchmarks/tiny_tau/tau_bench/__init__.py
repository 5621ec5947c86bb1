"""A made-up balloon airline, laid out as a clone of τ-bench is. It has nothing of τ-bench's own."""

raise ImportError("the real package imports a model client here, so the adapter must not run this")
