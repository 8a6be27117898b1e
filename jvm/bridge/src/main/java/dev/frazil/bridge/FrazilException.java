package dev.frazil.bridge;

/**
 * A failure in Frazil. The subclass says what the caller can do next; this class itself means a
 * defect, a library that cannot be loaded, or a maintenance job that failed in the engine.
 */
public class FrazilException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public FrazilException(String message) {
    super(message);
  }

  public FrazilException(String message, Throwable cause) {
    super(message, cause);
  }

  /** An option, a name or a schema is wrong. Retrying does not help. */
  public static final class InvalidArgument extends FrazilException {
    private static final long serialVersionUID = 1L;

    public InvalidArgument(String message) {
      super(message);
    }
  }

  /** A row cannot be written. The table is unchanged. */
  public static final class InvalidData extends FrazilException {
    private static final long serialVersionUID = 1L;

    public InvalidData(String message) {
      super(message);
    }
  }

  /** The table or an option needs a feature that Frazil lacks. */
  public static final class Unsupported extends FrazilException {
    private static final long serialVersionUID = 1L;

    public Unsupported(String message) {
      super(message);
    }
  }

  /** The table does not exist. */
  public static final class NoSuchTable extends FrazilException {
    private static final long serialVersionUID = 1L;

    public NoSuchTable(String message) {
      super(message);
    }
  }

  /** The namespace does not exist. */
  public static final class NoSuchNamespace extends FrazilException {
    private static final long serialVersionUID = 1L;

    public NoSuchNamespace(String message) {
      super(message);
    }
  }

  /** The table or namespace exists already. */
  public static final class AlreadyExists extends FrazilException {
    private static final long serialVersionUID = 1L;

    public AlreadyExists(String message) {
      super(message);
    }
  }

  /** The namespace still holds tables or namespaces. */
  public static final class NamespaceNotEmpty extends FrazilException {
    private static final long serialVersionUID = 1L;

    public NamespaceNotEmpty(String message) {
      super(message);
    }
  }

  /** Storage or the catalog failed. Retrying may help. */
  public static final class Storage extends FrazilException {
    private static final long serialVersionUID = 1L;

    public Storage(String message) {
      super(message);
    }
  }

  /** A file or a piece of saved state cannot be read. */
  public static final class Corrupt extends FrazilException {
    private static final long serialVersionUID = 1L;

    public Corrupt(String message) {
      super(message);
    }
  }

  /** The commit was not applied. */
  public static final class CommitFailed extends FrazilException {
    private static final long serialVersionUID = 1L;

    public CommitFailed(String message) {
      super(message);
    }
  }

  /** The commit may have been applied. Its files must not be deleted. */
  public static final class CommitStateUnknown extends FrazilException {
    private static final long serialVersionUID = 1L;

    public CommitStateUnknown(String message) {
      super(message);
    }
  }

  /** The thread was interrupted in a native wait. A commit may have been applied. */
  public static final class Interrupted extends FrazilException {
    private static final long serialVersionUID = 1L;

    public Interrupted(String message) {
      super(message);
    }
  }
}
