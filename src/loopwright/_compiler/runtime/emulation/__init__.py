"""Run emitted C as a program of its own, under an emulator if it is for another CPU."""
