"""What is done to a design once it is found."""
