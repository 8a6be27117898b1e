/** Real servers on loopback, and a proxy that injects faults. Each ends with this JVM. */
package dev.frazil.servers;
