int countWithThreads(void);

int main(void) { return countWithThreads(); }
