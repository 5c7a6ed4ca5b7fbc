#include "brokerd/broker.h"

int main(int argc, char **argv)
{
    return bk_main(argc, argv);
}
