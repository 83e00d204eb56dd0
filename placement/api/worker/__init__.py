"""What runs outside the service's own process: the fork server, and the workers that it makes."""
