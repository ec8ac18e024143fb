/* Allocates until its recording has filled half of the given file system, and a little longer. No
 * fixed count would do, since a busy machine loses samples. */
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct statvfs disk;
	for (int rounds = 3000, more = 3; argc > 1 && rounds && more; rounds--) {
		for (int i = 0; i < 1000; i++)
			free(malloc(1));
		usleep(1000);
		more -= statvfs(argv[1], &disk) || 2 * disk.f_bavail <= disk.f_blocks;
	}
	return 0;
}
