"""The encoder, the scorecard and their parts."""
