/**
 * The Java face of the native core, shared by the engine connectors.
 *
 * <p>This package is internal. Apart from {@link dev.frazil.bridge.FrazilException} and its
 * subclasses, its classes may change in any release.
 */
package dev.frazil.bridge;
