"""Test an instruction's template against its body."""
