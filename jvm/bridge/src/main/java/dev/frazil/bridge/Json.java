package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;

/**
 * Control messages to and from the native library; rows never pass through here.
 *
 * <p>The bridge may depend on no library, so this is the least JSON that will do: it parses only
 * the compact form that the native side prints, in which every number is an integer. A constant of
 * an enum travels as its name in lower case.
 */
final class Json {
  private final Object value;

  private Json(Object value) {
    this.value = value;
  }

  static Map<String, Object> object(Object... keysAndValues) {
    Map<String, Object> object = new LinkedHashMap<>();
    for (int i = 0; i < keysAndValues.length; i += 2) {
      object.put((String) keysAndValues[i], keysAndValues[i + 1]);
    }
    return object;
  }

  static byte[] encode(Object value) {
    StringBuilder out = new StringBuilder();
    print(value, out);
    return out.toString().getBytes(UTF_8);
  }

  static Json decode(byte[] bytes) {
    return new Json(new Parser(new String(bytes, UTF_8)).value());
  }

  /** Fails if the key is missing. The native side writes every key, so that means a misspelling. */
  Json get(String key) {
    Map<?, ?> object = (Map<?, ?>) value;
    if (!object.containsKey(key)) {
      throw new FrazilException("a defect in Frazil: a reply lacks the key " + key);
    }
    return new Json(object.get(key));
  }

  boolean isNull() {
    return value == null;
  }

  String string() {
    return (String) value;
  }

  long number() {
    return (Long) value;
  }

  /** The bytes of a string in Base64, or null. */
  Bytes bytes() {
    return isNull() ? null : new Bytes(Base64.getDecoder().decode(string()));
  }

  boolean bool() {
    return (Boolean) value;
  }

  <E extends Enum<E>> E constant(Class<E> type) {
    return Enum.valueOf(type, string().toUpperCase(Locale.ROOT));
  }

  <T> List<T> list(Function<Json, T> element) {
    return ((List<?>) value).stream().map(Json::new).map(element).toList();
  }

  Map<String, String> strings() {
    Map<String, String> strings = new LinkedHashMap<>();
    ((Map<?, ?>) value).forEach((key, text) -> strings.put((String) key, (String) text));
    return strings;
  }

  private static void print(Object value, StringBuilder out) {
    String separator = "";
    if (value instanceof String text) {
      out.append('"');
      for (int i = 0; i < text.length(); i++) {
        char c = text.charAt(i);
        if (c < ' ' || c == '"' || c == '\\') {
          out.append(String.format(Locale.ROOT, "\\u%04x", (int) c));
        } else {
          out.append(c);
        }
      }
      out.append('"');
    } else if (value instanceof Enum<?> constant) {
      print(constant.name().toLowerCase(Locale.ROOT), out);
    } else if (value instanceof Filter filter) {
      print(filter.toJson(), out);
    } else if (value instanceof Map<?, ?> map) {
      out.append('{');
      for (Map.Entry<?, ?> entry : map.entrySet()) {
        print(entry.getKey(), out.append(separator));
        print(entry.getValue(), out.append(':'));
        separator = ",";
      }
      out.append('}');
    } else if (value instanceof List<?> list) {
      out.append('[');
      for (Object element : list) {
        print(element, out.append(separator));
        separator = ",";
      }
      out.append(']');
    } else {
      out.append(value);
    }
  }

  private static final class Parser {
    private final String text;
    private int at;

    Parser(String text) {
      this.text = text;
    }

    Object value() {
      if (skip("{")) {
        Map<Object, Object> object = new LinkedHashMap<>();
        while (!skip("}")) {
          Object key = value();
          skip(":");
          object.put(key, value());
          skip(",");
        }
        return object;
      } else if (skip("[")) {
        List<Object> list = new ArrayList<>();
        while (!skip("]")) {
          list.add(value());
          skip(",");
        }
        return list;
      } else if (skip("\"")) {
        return string();
      } else if (skip("true")) {
        return true;
      } else if (skip("false")) {
        return false;
      } else if (skip("null")) {
        return null;
      }
      int start = at++;
      while (at < text.length() && Character.isDigit(text.charAt(at))) {
        at++;
      }
      return Long.parseLong(text, start, at, 10);
    }

    private String string() {
      StringBuilder out = new StringBuilder();
      while (!skip("\"")) {
        if (skip("\\u")) {
          out.append((char) Integer.parseInt(text, at, at + 4, 16));
          at += 4;
        } else if (skip("\\")) {
          out.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++))));
        } else {
          out.append(text.charAt(at++));
        }
      }
      return out.toString();
    }

    private boolean skip(String token) {
      boolean found = text.startsWith(token, at);
      if (found) {
        at += token.length();
      }
      return found;
    }
  }
}
