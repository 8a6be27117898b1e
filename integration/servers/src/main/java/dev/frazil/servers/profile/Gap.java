package dev.frazil.servers.profile;

/** Something that a catalog cannot do, with any client. */
public enum Gap {
  /** Namespaces of several levels, and names with any character. */
  ANY_NAME,
  STAGING,
  RENAME,
  NAMESPACE_PROPERTIES,
  DROP_WITHOUT_PURGE,
  /** Keeping a namespace once its last table has been dropped. */
  EMPTIED_NAMESPACES,
  /** Branches and tags. */
  REFERENCES,
  VERSION_3,
  /** Delete files on format version 2. */
  DELETES_ON_VERSION_2,
  DELETION_VECTORS,
  /** Expiry and purging by a client: the catalog sets {@code gc.enabled} to false. */
  GARBAGE_COLLECTION,
  /** Deleting files: the catalog sets {@code s3.delete-enabled} to false. */
  DELETING,
  /** Listing files, which the catalog's signer refuses. */
  LISTING
}
