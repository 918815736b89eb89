package example;

/** Throws when its class is loaded. */
public class Stillborn extends Lines {
    static {
        if (Boolean.parseBoolean("true")) {
            throw new IllegalStateException("no licence file");
        }
    }
}
