"""Exact checks: this quote is in that source, this figure in that quote, this formula gives it."""
