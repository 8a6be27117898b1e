package dev.frazil.bench;

import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Hadoop's local file system, less two costs that the official connectors would not pay on an
 * object store: a checksum file beside each file, and a {@code chmod} process for each file and
 * folder. {@code core-site.xml} installs it.
 */
public final class PlainFileSystem extends LocalFileSystem {
  public PlainFileSystem() {
    super(new DefaultPermissions());
    setWriteChecksum(false);
    setVerifyChecksum(false);
  }

  private static final class DefaultPermissions extends RawLocalFileSystem {
    @Override
    public void setPermission(Path path, FsPermission permission) {}
  }
}
