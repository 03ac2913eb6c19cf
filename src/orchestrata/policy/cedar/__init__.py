"""Cedar's authorisation of actions. cedarpy is imported only when it is needed."""
