"""From text to numbers, money, dates, times and addresses. It knows nothing of models."""
