"""What several test suites share: cases with one right outcome, random requests and brute force."""
