"""From a comparison's folder to a module that builds one of its contestants."""
