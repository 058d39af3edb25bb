"""Stages that items pass through, and the stores where they end."""
