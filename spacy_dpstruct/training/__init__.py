"""What `spacy train` needs besides components: corpus readers, schedules and callbacks."""
