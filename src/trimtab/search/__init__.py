"""Black-box search, and the time and evaluation budgets that every search and training run keeps."""
