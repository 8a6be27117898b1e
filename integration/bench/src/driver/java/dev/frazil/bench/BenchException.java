package dev.frazil.bench;

/** A job failed or wrote the wrong rows. The other jobs can still run. */
final class BenchException extends Exception {
  private static final long serialVersionUID = 1L;

  BenchException(String message) {
    super(message);
  }
}
