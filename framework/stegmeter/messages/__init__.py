"""Real messages: encryption, framing and their syndrome-trellis channel."""
