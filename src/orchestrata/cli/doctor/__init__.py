"""What `doctor` looks at. It tries each thing for real."""
