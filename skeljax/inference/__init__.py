"""Using a trained model on clips and on long recordings."""
