#include "binary/patch.h"
