"""The flow graph that both languages lower to, and the events that calls can mean."""
