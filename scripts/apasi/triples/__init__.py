"""(image, question, answer) triples: VHTest's, generated ones or the user's. No torch."""
