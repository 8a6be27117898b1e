package dev.frazil.servers;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Iceberg Java's REST catalog servlet. Its own launcher would listen on every interface. */
final class RestServer {
  private RestServer() {}

  /**
   * The adapter commits a transaction's tables one after another. Here no other request comes in
   * between, as on a server with real transactions.
   */
  @SuppressWarnings("serial")
  private static final class AtomicServlet extends RESTCatalogServlet {
    private static final long serialVersionUID = 1L;
    private static final ReadWriteLock LOCK = new ReentrantReadWriteLock();

    AtomicServlet(RESTCatalogAdapter adapter) {
      super(adapter);
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
        throws ServletException, IOException {
      Lock lock =
          request.getRequestURI().endsWith("/transactions/commit")
              ? LOCK.writeLock()
              : LOCK.readLock();
      lock.lock();
      try {
        super.service(request, response);
      } finally {
        lock.unlock();
      }
    }
  }

  /** Takes the port, the backing catalog's name, and then its properties as key=value. */
  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>();
    for (String pair : List.of(args).subList(2, args.length)) {
      properties.put(pair.substring(0, pair.indexOf('=')), pair.substring(pair.indexOf('=') + 1));
    }
    RESTCatalogAdapter adapter =
        new RESTCatalogAdapter(
            CatalogUtil.buildIcebergCatalog(args[1], properties, new Configuration()));
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new AtomicServlet(adapter)), "/*");
    // Names may hold any character.
    context.getServletHandler().setDecodeAmbiguousURIs(true);
    Server server =
        new Server(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0])));
    server
        .getConnectors()[0]
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.UNSAFE);
    server.setHandler(context);
    server.start();
    server.join();
  }
}
