"""Private support for the experiment and benchmark notebooks."""
