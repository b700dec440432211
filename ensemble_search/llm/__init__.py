"""One client, by which the teacher and the fallback ask an LLM which intent a message has."""
