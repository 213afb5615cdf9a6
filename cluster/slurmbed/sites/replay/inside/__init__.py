"""What runs on the bench during a replay. It imports nothing but what is sent there with it."""
