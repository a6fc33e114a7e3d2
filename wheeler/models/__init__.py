"""What is fitted: a form, the roles of its constants, and the noise. Needs only NumPy."""
