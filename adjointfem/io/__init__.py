"""Result files, plots and bridges to other libraries."""
