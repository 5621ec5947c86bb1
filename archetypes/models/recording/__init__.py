"""Records a model's replies in a file, and replays them."""
