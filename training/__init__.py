"""The offline half of Segue: from tables to a bundle, and its evaluation."""
