"""The replay's step in a lone controller. It may import the agent, and what that may."""
