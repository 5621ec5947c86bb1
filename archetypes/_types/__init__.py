"""What both the kit and the engine need: steps, limits, effects, decisions."""
