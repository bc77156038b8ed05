import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

public class Buffers {
    static final List<ByteBuffer> cache = new ArrayList<>();

    static ByteBuffer makeBuffer(int size) {
        return ByteBuffer.allocateDirect(size);
    }

    static void fillCache() {
        for (int i = 0; i < 100; i++) cache.add(makeBuffer(7000));
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 30; i++) fillCache();
        System.out.println("ready");
        System.in.read();
    }
}
