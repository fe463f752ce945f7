"""The blocks behind taped numbers. Each serves scalars and arrays alike."""
