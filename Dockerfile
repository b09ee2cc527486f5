FROM python:3.13-slim
COPY requirements.txt /source/
RUN pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source && rm -r /source \
    && useradd --create-home potato && install -d -o potato -m 700 /data
USER potato
ENV POTATO_HOME=/data
VOLUME /data
EXPOSE 8000
CMD ["potato", "serve", "--host", "0.0.0.0"]
