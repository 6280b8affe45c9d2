"""Speed measurements. `make bench` runs them, and docs/performance.md explains them."""
