"""Where logs are kept. Each source gives rows in the form that `compare` reads."""
