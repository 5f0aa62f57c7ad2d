"""Text, HTML, LaTeX, plots and widgets."""
