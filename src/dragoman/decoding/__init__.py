"""The search, its scheduler, and the two back ends that it runs on."""
