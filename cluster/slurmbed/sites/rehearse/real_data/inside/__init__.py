"""What runs in the lone controller. It imports only the standard library and the agent."""
