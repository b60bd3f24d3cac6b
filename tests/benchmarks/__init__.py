"""lrexp beside its peers. `make bench` runs it; docs/performance.md has the method."""
