"""What a configuration does to requests, and how two configurations differ in that."""
