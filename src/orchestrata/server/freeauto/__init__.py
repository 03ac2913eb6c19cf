"""An OpenAI endpoint on loopback, whose models are the roles, served by free models only."""
