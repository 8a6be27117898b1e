/** Stand-ins for the REST catalogs that cannot run in a test. */
package dev.frazil.servers.profile;
