"""From run folders to statistics, tables and plots. Never imports torch."""
