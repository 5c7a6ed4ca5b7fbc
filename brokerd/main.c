#include "brokerd/brokerd.h"

int main(int argc, char **argv)
{
    return bk_main(argc, argv);
}
