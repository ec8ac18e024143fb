// Leaks 2,000 blocks outside Java's heap, from one method.
public class Native {
	static sun.misc.Unsafe unsafe;

	static void loseBuffer() {
		unsafe.allocateMemory(1000);
	}

	public static void main(String[] arguments) throws Exception {
		var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
		field.setAccessible(true);
		unsafe = (sun.misc.Unsafe) field.get(null);
		for (int i = 0; i < 2000; i++)
			loseBuffer();
	}
}
