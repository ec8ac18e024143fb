// Counts the keywords in a text. It allocates far too much: see docs/cut-allocations.md.
#include <cstdio>
#include <cstring>

class Str
{
      public:
	explicit Str(const char *text) : text_(strcpy(new char[strlen(text) + 1], text))
	{
	}
	Str(const Str &) = delete;
	~Str()
	{
		delete[] text_;
	}
	const char *text() const
	{
		return text_;
	}

      private:
	char *text_;
};

template <typename T> class List
{
      public:
	explicit List(int capacity) : items_(new T[capacity])
	{
	}
	List(const List &) = delete;
	~List()
	{
		delete[] items_;
	}
	void add(T item)
	{
		items_[size_++] = item;
	}
	const T *begin() const
	{
		return items_;
	}
	const T *end() const
	{
		return items_ + size_;
	}

      private:
	T *items_;
	int size_ = 0;
};

class Keywords
{
      public:
	Keywords() : words_(6)
	{
		const char *const all[] = { "if", "else", "for", "while", "return", "continue" };
		for (const char *word : all)
			words_.add(new Str(word));
	}
	~Keywords()
	{
		for (Str *word : words_)
			delete word;
	}
	bool contain(const Str &wanted) const
	{
		for (const Str *word : words_)
			if (!strcmp(word->text(), wanted.text()))
				return true;
		return false;
	}

      private:
	List<Str *> words_;
};

static bool is_keyword(const Str &word)
{
	const Keywords keywords;
	return keywords.contain(word);
}

static int count_keywords(char *line)
{
	static const char separators[] = " \t\n(){};";
	List<int> columns(128);
	for (char *word = strtok(line, separators); word; word = strtok(nullptr, separators))
		if (is_keyword(Str(word)))
			columns.add(static_cast<int>(word - line));
	return static_cast<int>(columns.end() - columns.begin());
}

int main()
{
	int count = 0;
	for (char line[256]; fgets(line, sizeof(line), stdin);)
		count += count_keywords(line);
	printf("%d keywords\n", count);
}
