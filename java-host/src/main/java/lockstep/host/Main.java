package lockstep.host;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Map;

/** Runs Java plugins for the Lockstep worker that started it. Its standard input is a socket to that worker. */
public final class Main {
    /** Changes whenever a call does. */
    private static final int PROTOCOL = 2;

    /** The worker's first call. The properties are plugin.path and plugin.discovery. */
    record Opening(int protocol, Map<String, String> props, Map<String, String> levels) {}

    private Main() {}

    public static void main(String[] args) {
        try {
            Link link = new Link(new FileInputStream(FileDescriptor.in), new FileOutputStream(FileDescriptor.in));
            System.setIn(InputStream.nullInputStream());
            link.onBytes("ping", body -> ByteBuffer.allocate(0));
            link.on("open", Opening.class, opening -> open(link, opening));
            link.serve();
        } catch (IOException e) {
            System.err.println("The Java host has no worker any more. It is started by a Lockstep worker, and not by hand.");
        } catch (Throwable t) {
            t.printStackTrace();
        } finally {
            // Another worker may have the tasks by now, so they get no time to wind up.
            Runtime.getRuntime().halt(1);
        }
    }

    private static PluginPath.Listing open(Link link, Opening opening) {
        if (opening.protocol() != PROTOCOL) {
            throw new IllegalStateException("the Java host is from another release than the worker. Install the two together");
        }
        LogRelay log = LogRelay.install(link, opening.levels());
        PluginPath plugins = PluginPath.scan(opening.props(), log);
        link.answerWith(plugins.delegatingLoader());

        Engine engine = new Engine(link, plugins);
        engine.serve();
        new Judge(plugins, engine).serve(link);
        new Units(link, engine).serve();
        new Instances(plugins).serve(link);
        return plugins.listing();
    }
}
