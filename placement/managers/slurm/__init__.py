"""The loop that places the jobs of a Slurm cluster."""
